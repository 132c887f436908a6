"""What has been spent, what it has bought, and by whom."""
