//! Where a GPU sits in its machine.

/// A GPU's place on the PCI bus, written `0000:c1:00.0`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Address {
    /// rocminfo does not print it. The GPUs of an MI300A differ in nothing else.
    pub domain: Option<u32>,
    pub bus: u32,
    pub slot: u32,
    /// Tells the partitions of one GPU apart.
    pub function: u32,
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let mut parts = text.trim().rsplit([':', '.']);
        let mut next = || u32::from_str_radix(parts.next()?, 16).ok();
        let (function, slot, bus) = (next()?, next()?, next()?);
        Some(Self {
            domain: next(),
            bus,
            slot,
            function,
        })
    }

    pub fn within_domain(self) -> String {
        format!("{:02x}:{:02x}.{}", self.bus, self.slot, self.function)
    }

    /// Whether both are on one physical GPU, as far as they say.
    pub fn shares_a_gpu_with(self, other: Self) -> bool {
        let domains = self.domain.zip(other.domain);
        (self.bus, self.slot) == (other.bus, other.slot)
            && domains.is_none_or(|(own, theirs)| own == theirs)
    }
}
