"""`fgkg audit`: products that are listed twice, and listings that their photos contradict."""
