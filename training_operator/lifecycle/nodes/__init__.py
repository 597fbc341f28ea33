"""What a job does about its nodes: those that are lost, that warn, or that are cordoned."""
