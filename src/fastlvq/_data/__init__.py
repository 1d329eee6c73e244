"""Sources of rows, their statistics, and the coordinates that training works in."""
