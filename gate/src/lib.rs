//! Who may connect to a Howdah server.
