//! What is inside files: lines of text.
