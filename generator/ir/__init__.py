"""The intermediate representation: one interned graph of expressions over named indices."""
