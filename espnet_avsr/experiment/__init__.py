"""Many runs, and their joint report."""
