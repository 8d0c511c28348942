"""Runs a function of a test module in a process of its own, with the HSA runtime open.

The simulator is preloaded, so pytest's own process can never use it.
"""

import json
import runpy
import sys
from pathlib import Path

from rocproxy import hsa


def run_scenario(launch, function, *args, **options):
    """Call `function(hsa.Runtime(), *args)` through run_sim or run_traced.

    The function stands at the top level of its module. Returns its result, by way of JSON, and
    the run.
    """
    where = function.__code__.co_filename, function.__name__
    env = {"PYTHONPATH": str(Path(__file__).parents[1])}
    run = launch(sys.executable, "-P", "-m", __name__, *where, *args, env=env, **options)
    return json.loads(run.stdout), run


def on_simulator(**options):
    """Turn `function(hsa.Runtime())`, which makes its own assertions, into a test."""

    def decorate(function):
        def test(run_sim):
            run_scenario(run_sim, function, **options)

        test.scenario = function
        return test

    return decorate


def main(path, name, *args):
    found = runpy.run_path(path)[name]
    with hsa.Runtime() as runtime:
        result = getattr(found, "scenario", found)(runtime, *args)
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
