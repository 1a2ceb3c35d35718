from adambounds.audit.variables import *  # noqa: F403
