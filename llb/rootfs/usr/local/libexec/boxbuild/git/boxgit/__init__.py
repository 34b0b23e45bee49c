"""What makes git in the box do as it does on the host, or change nothing."""
