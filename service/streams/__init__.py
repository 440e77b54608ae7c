"""State that replicas share through Redis or Valkey. Importing these modules needs the `redis` extra."""
