"""One module for each outside format, and the project folder. Other conventions are converted only here."""
