"""The `onehop` command. It parses options and prints; the work is done elsewhere."""
