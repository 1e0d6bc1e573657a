"""Splits the channels into groups that share each weight load. A lane is one channel of such a group."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LaneGroup:
    """Consecutive calls of the kernel that processes `lane_count` channels."""

    lane_count: int
    first_channel: int
    call_count: int


def group_channels(channel_count: int, can_share_weights: bool = True) -> tuple[LaneGroup, ...]:
    if channel_count == 1 or not can_share_weights:
        return (LaneGroup(1, 0, channel_count),)
    for lane_count in (3, 2):
        if channel_count % lane_count == 0:
            return (LaneGroup(lane_count, 0, channel_count // lane_count),)
    return LaneGroup(3, 0, 1), LaneGroup(2, 3, (channel_count - 3) // 2)
