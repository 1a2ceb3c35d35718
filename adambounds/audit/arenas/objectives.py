from adambounds.audit.domains.objectives import *  # noqa: F403
