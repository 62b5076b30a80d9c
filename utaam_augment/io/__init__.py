"""Images, annotation formats and stored archives."""
