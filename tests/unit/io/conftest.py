from tests.unit.cli.conftest import use_temporary_directory

__all__ = ["use_temporary_directory"]
