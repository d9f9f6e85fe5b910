//! `xla.DeviceAssignmentProto`, for one replica of a program with a partition on each device.

use crate::proto::{Message, integers, occurrences};

const REPLICA_COUNT: u64 = 1;
const COMPUTATION_COUNT: u64 = 2;
const COMPUTATION_DEVICES: u64 = 3;
const REPLICA_DEVICES: u64 = 1;

/// The assignment to the devices with these ids.
pub fn encode(ids: impl ExactSizeIterator<Item = i64>) -> Message {
    let new = Message::default;
    let head = new().integer(REPLICA_COUNT, 1).integer(COMPUTATION_COUNT, ids.len() as i64);
    ids.fold(head, |all, id| all.message(COMPUTATION_DEVICES, new().integer(REPLICA_DEVICES, id)))
}

/// The ids of the devices in `message`.
pub fn decode(message: &[u8]) -> impl Iterator<Item = i64> {
    let partitions = occurrences(message, COMPUTATION_DEVICES);
    partitions.flat_map(|own| integers(own, REPLICA_DEVICES)).map(|id| id as i64)
}
