from adambounds.audit.domains.oracles import *  # noqa: F403
