"""A small implementation of the `inventory` and `embargo` profiles of the catalog protocol."""
