from tests.serving.scripted import Scripted  # noqa: F401
