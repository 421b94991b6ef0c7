"""One dashboard for many machines, over NATS JetStream. Import its modules only when NATS is asked for."""
