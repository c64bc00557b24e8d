"""Tasks from elsewhere, in which every trial has inputs and targets."""
