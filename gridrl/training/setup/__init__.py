"""What a batch of runs will learn: checked arguments, with the defaults filled in."""
