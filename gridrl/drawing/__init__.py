"""What worlds and views draw with: colours, sprites, characters and the window."""
