"""The table model: `MaxEntFilter`, over a mixture, the trees that correct it, and rules."""
