"""What ``fastlvq.inspection`` exports."""
