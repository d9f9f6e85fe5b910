//! Trains a small network to read handwritten digits.

mod network;

use std::time::Instant;

use network::{Digits, Network};
use tanjit::DType;

const EPOCHS: usize = 40;

fn main() -> tanjit::Result<()> {
    let start = Instant::now();
    let (training, held_out) = Digits::load(DType::F32)?;
    println!("training on {} digits", training.count());
    let network = Network::train(&training.batches(), EPOCHS, |epoch, loss| {
        if epoch == 1 || epoch % 5 == 0 {
            println!("epoch {epoch:2}  loss {loss:.4}  after {:.0?}", start.elapsed());
        }
    });
    let (count, accuracy) = (held_out.count(), 100.0 * network.accuracy(&held_out));
    println!("accuracy on {count} held-out digits: {accuracy:.1}%");
    Ok(())
}

#[test]
fn the_network_learns_to_read() -> tanjit::Result<()> {
    let (training, held_out) = Digits::load(DType::F32)?;
    assert_eq!((training.count(), held_out.count()), (1437, 360));
    let mut losses = Vec::new();
    let network = Network::train(&training.batches(), EPOCHS, |_, loss| losses.push(loss));
    assert!(losses[EPOCHS - 1] < losses[0] / 10.0, "{losses:?}");
    assert!(network.accuracy(&held_out) >= 0.95);
    Ok(())
}
