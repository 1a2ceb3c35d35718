from adambounds.audit.domain import Domain as Arena  # noqa: F401
