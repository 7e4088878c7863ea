"""TensorFlow Lite Micro, from the user's library or from ESP-IDF's component."""
