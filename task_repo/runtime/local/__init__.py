"""What an agent's local scorer is made of. The judge uses none of it."""
