//! Several products in one call of `cublasGemmGroupedBatchedEx`.

use super::arguments::{Arithmetic, data_type, operation, pointer};
use super::installed::Installed;
use crate::Result;
use crate::gpu::Allocation;
use crate::gpu::driver::driver;
use crate::operand::Call;
use crate::protocol::Refusal;
use cudarc::cublas::sys::{self, cublasHandle_t};
use model::problem::Role;
use std::collections::HashMap;

const MATRICES: [Role; 3] = [Role::A, Role::B, Role::D];

pub struct Grouped {
    arithmetic: Arithmetic,
    /// The library takes the products' addresses as arrays on the device. These are by the addresses of their call.
    addresses: HashMap<[u64; 3], Allocation>,
}

impl Grouped {
    /// The call must keep C in D.
    pub fn new(
        call: &Call,
        arithmetic: Arithmetic,
        is_plain: bool,
        installed: &Installed,
    ) -> Result<Self> {
        installed.since([12, 5], "groups")?;
        if !is_plain
            || call[Role::A].format != call[Role::D].format
            || arithmetic == Arithmetic::Half
        {
            return Err(Refusal::unsupported(
                "cublasGemmGroupedBatchedEx takes one type of 16 bits or more for all matrices, and no scale, bias or \
                 activation; `gemmprof init pytorch` writes a guidepost for FP8 with row scales",
            ));
        }
        Ok(Self {
            arithmetic,
            addresses: HashMap::new(),
        })
    }

    /// Where the addresses of the call's As, Bs and Ds lie, one array after another. It may allocate.
    pub fn bind(&mut self, call: &Call) -> Result<u64> {
        let key = MATRICES.map(|role| call.address(role));
        if let Some(known) = self.addresses.get(&key) {
            return Ok(known.address);
        }
        let products = call.products();
        let of_role = |role| products.iter().map(move |product| product.address(role));
        let addresses: Vec<u64> = MATRICES.into_iter().flat_map(of_role).collect();
        let arrays = Allocation::new(size_of_val(addresses.as_slice()))?;
        let (from, stream) = (addresses.as_ptr().cast(), pointer(call.stream as u64));
        // SAFETY: the range is ours, and the driver has copied ordinary host memory by the time it returns.
        unsafe { (driver().upload)(arrays.address, from, arrays.bytes, stream) }.check()?;
        Ok(self.addresses.entry(key).or_insert(arrays).address)
    }

    pub fn launch(&mut self, handle: cublasHandle_t, call: &Call) -> Result<()> {
        let (arrays, products) = (self.bind(call)?, call.products());
        let count = products.len();
        let [a, b, d] =
            [0, 1, 2].map(|array| pointer(arrays + (array * count * size_of::<u64>()) as u64));
        let each = |size: &dyn Fn(&Call) -> u64| {
            Vec::from_iter(products.iter().map(|product| size(product) as i32))
        };
        let (m, n, k) = (each(&|it| it.m), each(&|it| it.n), each(&|it| it.k));
        let [lda, ldb, ldd] = MATRICES.map(|role| each(&|it| it[role].leading));
        let [op_a, op_b] =
            [call.trans_a, call.trans_b].map(|transpose| vec![operation(transpose); count]);
        let width = self.arithmetic.format().bits() as usize / 8;
        let [alpha, beta] = [call.alpha, call.beta]
            .map(|value| self.arithmetic.scalar(value).to_le_bytes()[..width].repeat(count));
        // Each product is a group of its own.
        let (group_sizes, kind) = (vec![1; count], data_type(call[Role::A].format)?);
        // SAFETY: each array has an entry for each product, and those on the host are read during the call.
        #[rustfmt::skip]
        let status = unsafe {
            sys::cublasGemmGroupedBatchedEx(
                handle, op_a.as_ptr(), op_b.as_ptr(), m.as_ptr(), n.as_ptr(), k.as_ptr(),
                alpha.as_ptr().cast(), a.cast(), kind, lda.as_ptr(), b.cast(), kind, ldb.as_ptr(),
                beta.as_ptr().cast(), d.cast(), kind, ldd.as_ptr(),
                count as i32, group_sizes.as_ptr(), self.arithmetic.compute_type(),
            )
        };
        Ok(status.result()?)
    }
}
