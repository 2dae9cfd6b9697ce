"""Finds and reads the file with a cluster's settings."""

import json
import os
from pathlib import Path

from platformdirs import user_config_path
from pydantic import ValidationError

from vpbench.data.text import read_text
from vpbench.engine.slurm.site import Site
from vpbench.plugins.validation import findings
from vpbench.problems import Problems, SourceLocation
from vpbench.protocol.yaml_text import check_version, parse_yaml


def read_site(given: str | Path | None) -> Site:
    """Reads the file of --site, else of $VPBENCH_SITE, else the user's own if there is one."""
    named = given or os.environ.get("VPBENCH_SITE")
    file = Path(named).expanduser() if named else user_config_path("vpbench") / "site.yaml"
    if not (named or file.exists()):
        return Site()
    problems = Problems()
    values, locations = parse_yaml(read_text(file), str(file), problems)
    values = {} if values is None else values
    check_version("site file", 1, values, locations)
    try:
        site = Site.model_validate_json(json.dumps(values))
    except ValidationError as error:
        for keys, message in findings(error, Site, values):
            problems.add(message, locations.get(keys, SourceLocation(str(file))))
    problems.raise_any()
    return site
