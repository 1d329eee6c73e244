"""The estimators: validation and fitted attributes, over the layers below."""
