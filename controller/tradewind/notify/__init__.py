"""Mail and webhooks, delivered from an outbox."""
