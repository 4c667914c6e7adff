"""The steps that record paths for the pilot, and those that use what it has learned."""
