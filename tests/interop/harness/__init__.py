"""What the tests share: processes, servers, and real clients behind one interface."""
