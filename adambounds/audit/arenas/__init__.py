"""Old names, until every claim has moved to ``domains``."""
