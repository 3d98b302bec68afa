"""From files, in any of their formats, to rows of text with an account of each."""
