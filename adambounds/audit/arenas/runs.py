from adambounds.audit.domains.runs import *  # noqa: F403
