"""Pure logic. Nothing here touches a process, a file or a clock."""
