"""Shared by the tests of `verify`."""

from helpers import run


def verify(model, *arguments):
    """Return the exit status, and the verdict in the JSON report."""
    result = run("verify", model, "--format", "json", *arguments)
    assert result.returncode != 2, result
    return result.returncode, result.json["verification"]
