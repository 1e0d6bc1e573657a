"""The intermediate representation: graphs, operators and their interpreters."""
