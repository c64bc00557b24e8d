"""How networks learn and solve the Mod-Cog battery."""
