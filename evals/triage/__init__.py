"""What a person does with a run: finds its failures, reads the evidence, and settles each one."""
