"""Checks the labels that a protocol groups by or infers, before any work."""

import logging

from vpbench.data.labels import class_errors, missing_label, speakers_by_class
from vpbench.metrics.intervals import FEWEST_SPEAKERS
from vpbench.pipeline.resolve.plugin_config import PluginConfig
from vpbench.pipeline.resolve.setup import Setup
from vpbench.problems import Problems, join_names

MOST_GROUPS = 100

logger = logging.getLogger("vpbench")


def check_labels(setup: Setup, problems: Problems) -> None:
    """What is wrong goes to `problems`. A group that is only too small gets a warning."""
    document, evals = setup.protocol.document, setup.corpus.evals
    everything = [utterance for trials in evals.values() for utterance in trials.trial]
    for label in setup.protocol.settings.group_by:
        if error := missing_label(everything, label, "the evaluation sets"):
            problems.add(error, document.location("group_by"))
        for name in evals:
            _check_groups(setup, label, name, problems)
    for config in (*setup.utility.values(), *setup.attributes.values()):
        for name, trials in evals.items():
            for label in config.capabilities.needs_labels if setup.measures(config, name) else ():
                if error := missing_label(trials.trial, label, f"data.eval.{name}"):
                    advice = " To leave that set out, list the others as `datasets`."
                    message = f"{config.name}: {error}{advice if len(evals) > 1 else ''}"
                    problems.add(message, document.location(*config.keys))
    for config in setup.attributes.values():
        if config.name in setup.attackers:
            problems.add("`attackers` has this name too", document.location(*config.keys))
        for error in _attribute_errors(setup, config):
            problems.add(f"{config.name}: {error}", document.location(*config.keys))


def _check_groups(setup: Setup, label: str, dataset: str, problems: Problems) -> None:
    groups = speakers_by_class(setup.corpus.evals[dataset].trial, label)
    if len(groups) > MOST_GROUPS:
        message = f"{label} has {len(groups):,} values in {dataset}, and the limit is {MOST_GROUPS}"
        problems.add(message, setup.protocol.document.location("group_by"))
    elif small := [repr(name) for name, own in groups.items() if len(own) < FEWEST_SPEAKERS]:
        logger.warning(
            "warning: in %s, %s %s will have no interval, which takes %d speakers",
            dataset,
            label,
            join_names(small),
            FEWEST_SPEAKERS,
        )


def _attribute_errors(setup: Setup, config: PluginConfig) -> list[str]:
    """Each class that is tested must be one that it can learn."""
    label, train, errors = config.capabilities.label, setup.corpus.train, []
    if not label or setup.corpus.limit:
        return []
    learns = config.capabilities.learns and bool(train)
    if learns:
        errors += class_errors(train, label, "data.train")
    for name, trials in setup.corpus.evals.items():
        classes = speakers_by_class(trials.trial, label)
        if not (classes and setup.measures(config, name)):
            continue
        errors += class_errors(trials.trial, label, f"data.eval.{name}")
        unseen = classes.keys() - speakers_by_class(train, label).keys()
        if learns and unseen and not errors:
            names = join_names(map(repr, sorted(unseen)))
            errors.append(f"data.eval.{name} has {label} {names}, which data.train lacks")
    return errors
