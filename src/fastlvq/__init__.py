"""Prototype-based classification and clustering."""
