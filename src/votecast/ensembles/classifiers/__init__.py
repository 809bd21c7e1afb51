"""The paper's classifiers: AmpMC and the sphere learner."""
