from serving_fixtures import serving  # noqa: F401
