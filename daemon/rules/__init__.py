"""Pattern-based rules that analyse one conversation without a model.

They find the person's standing instructions (`instructions`) and requests (`requests`), and what fixed a failed command
(`command_fixes`). The other modules are the grammar behind those.
"""
