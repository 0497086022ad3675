"""Rules, matching and `decide()`. Nothing here touches the disk, the network or the clock."""
