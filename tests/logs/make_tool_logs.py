"""Has Inspect and lm-evaluation-harness write the logs in written/, from a scripted model.

    python make_tool_logs.py inspect NAME    # needs inspect-ai; NAME tells versions apart
    python make_tool_logs.py lm-eval         # needs lm-eval

Nothing is downloaded. The tools run in a scratch folder, and the harness's results are saved
without its notes on the machine. The logs in written/ are from inspect-ai 0.3.298 (zstd),
inspect-ai 0.3.150 (deflate) and lm-eval 0.4.13.
"""

import json
import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

WRITTEN = Path(__file__).resolve().parent / "written"

# The question, its truth, and what the model says at each of five tries.
SUMS = [
    ("What is 6 times 3?", "18", ["18", "18", "17", "18", "21"]),
    ("What is 250 times 5?", "1,250", ["1,250", "1250", "1,200", "1,200", None]),
    ("What is 3 minus 7?", "-4", ["4", "4", "-4", "4", "-4"]),
    ("What is 123,450 plus 6?", "123456", ["123456", "123457", "123458", "123456", "123456"]),
]
COLOURS = [
    ("Which is the colour of grass?", "B", ["B", "B", "A", None, "B"]),
    ("Which are colours of a robin's breast or a clear sky?", ["A", "C"], ["A,C"] * 2 + ["A"] * 3),
]


def script(questions, wording):
    tries = Counter()

    def respond(prompt):
        question, _, answers = next(entry for entry in questions if entry[0] in prompt)
        answer = answers[tries[question] % len(answers)]
        tries[question] += 1
        return "I cannot work that out." if answer is None else wording.format(answer)

    return respond


def run_inspect(name):
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelAPI, ModelOutput, modelapi
    from inspect_ai.scorer import choice, includes, match, pattern
    from inspect_ai.solver import multiple_choice

    respond = None

    @modelapi(name="scripted")
    class Scripted(ModelAPI):
        def __init__(self, model_name, base_url=None, api_key=None, config=None, **unused):
            super().__init__(model_name, base_url, api_key, [], config)

        async def generate(self, input, tools, tool_choice, config):
            return ModelOutput.from_content(self.model_name, respond(input[-1].text))

    sums = Task(
        name="sums",
        dataset=[Sample(question, target=truth) for question, truth, _ in SUMS],
        scorer=[includes(), match(numeric=True), pattern(r"ANSWER: (\S+)")],
    )
    colours = Task(
        name="colours",
        dataset=[
            Sample(question, target=truth, choices=["red", "green", "blue"])
            for question, truth, _ in COLOURS
        ],
        solver=multiple_choice(multiple_correct=True),
        scorer=choice(),
    )
    runs = [(sums, SUMS, "eval")]
    if name == "zstd":
        runs += [(colours, COLOURS, "eval"), (sums, SUMS, "json")]
    for task, questions, form in runs:
        respond = script(questions, "Step 1 is to think it over.\nANSWER: {}")
        (log,) = eval(
            task, model="scripted/toy", epochs=5, log_format=form, log_dir="logs", display="none"
        )
        assert log.status == "success", log.error
        target = WRITTEN / "inspect" / f"{task.name}-{name if form == 'eval' else 'plain'}.{form}"
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(log.location, target)
        if form == "json":
            target.write_text(json.dumps(json.loads(target.read_text())) + "\n")


def run_lm_eval():
    os.environ.update(HF_DATASETS_OFFLINE="1", HF_HUB_OFFLINE="1", HF_HOME="cache")
    from lm_eval import simple_evaluate
    from lm_eval.api.model import LM
    from lm_eval.loggers import EvaluationTracker

    respond = script(SUMS, "Step 1 is to think it over. The answer is {}.")

    class Scripted(LM):
        def generate_until(self, requests):
            return [respond(request.args[0]) for request in requests]

        def loglikelihood(self, requests):
            return [(-float(len(request.args[1])), False) for request in requests]

        loglikelihood_rolling = loglikelihood

    rows = [{"question": q, "answer": f"Work it out in 2 steps.\n#### {t}"} for q, t, _ in SUMS]
    Path("sums.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    data = {
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": "sums.jsonl"}},
        "test_split": "test",
        "doc_to_text": "question",
    }
    find = {"function": "regex", "regex_pattern": r"The answer is (-?[0-9,]*[0-9])"}
    first = {"function": "take_first"}
    # A filter for each try makes the harness report the accuracy of each single vote.
    filters = [
        {"name": f"try{n}", "filter": [find, {"function": "custom", "filter_fn": only(n)}, first]}
        for n in range(5)
    ]
    filters.append({"name": "maj@5", "filter": [find, {"function": "majority_vote"}, first]})
    sums = {
        **data,
        "task": "sums",
        "output_type": "generate_until",
        "doc_to_target": "answer",
        "generation_kwargs": {"until": ["Q:"], "do_sample": True, "temperature": 0.7},
        "repeats": 5,
        "filter_list": filters,
        "metric_list": [
            {
                "metric": "exact_match",
                "aggregation": "mean",
                "higher_is_better": True,
                "regexes_to_ignore": [",", "(?s).*#### "],
            }
        ],
    }
    ranked = {
        **data,
        "task": "ranked",
        "output_type": "multiple_choice",
        "doc_to_choice": ["yes", "no"],
        "doc_to_target": 0,
    }
    for task in (sums, ranked):
        tracker = EvaluationTracker(output_path=f"{task['task']}/results.json")
        results = simple_evaluate(
            Scripted(), tasks=[task], evaluation_tracker=tracker, torch_random_seed=None
        )
        samples = results.pop("samples")
        kept = {key: results[key] for key in ("results", "versions", "n-shot", "n-samples")}
        tracker.save_results_aggregated(results=kept, samples=samples)
        tracker.save_results_samples(task["task"], samples[task["task"]])
        target = WRITTEN / "lm-eval" / task["task"]
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(task["task"], target)


def only(place):
    return lambda responses, docs: [[texts[place]] for texts in responses]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        run_inspect(sys.argv[2]) if sys.argv[1] == "inspect" else run_lm_eval()
