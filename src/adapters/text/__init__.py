"""Reports for people, shared by the command and by chat."""
