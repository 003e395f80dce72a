"""From claims to verdicts, likely causes and corrections."""
