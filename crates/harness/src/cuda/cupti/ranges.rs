//! The device's side of counting: repeating calls until every pass is in, with one range for each kernel.

use super::metrics::Metrics;
use super::status::cupti;
use crate::Result;
use crate::device::Work;
use crate::protocol::Refusal;
use cudarc::cupti::sys::{
    CUpti_ProfilerRange, CUpti_ProfilerReplayMode, CUpti_RangeProfiler_Object,
};
use cudarc::driver::result::ctx;
use cudarc::driver::sys::CUcontext;

/// Far more than all of a chip's counters need. It ends the repeating if the kernels differ each time.
const MOST_PASSES: usize = 500;

/// Holds the device's counters until it is dropped.
pub struct Profiler {
    object: *mut CUpti_RangeProfiler_Object,
    /// The counters of the latest work, in CUPTI's own form.
    image: Vec<u8>,
    /// The most kernels in a pass. CUPTI sizes its buffers once, and drops what does not fit.
    pub capacity: usize,
}

impl Drop for Profiler {
    fn drop(&mut self) {
        let _ = cupti!(cuptiRangeProfilerDisable, CUpti_RangeProfiler_Disable_Params {
            pRangeProfilerObject: self.object,
        } up to pRangeProfilerObject);
    }
}

impl Profiler {
    pub fn enable(context: CUcontext, capacity: usize) -> Result<Self> {
        let enabled = cupti!(cuptiRangeProfilerEnable, CUpti_RangeProfiler_Enable_Params {
            ctx: context,
        } up to pRangeProfilerObject)?;
        Ok(Self {
            object: enabled.pRangeProfilerObject,
            image: Vec::new(),
            capacity,
        })
    }

    pub fn counters(&self) -> &[u8] {
        &self.image
    }

    /// Counts work of this many kernels, and returns how many passes that took.
    pub fn collect(&mut self, metrics: &Metrics, kernels: usize, work: Work) -> Result<usize> {
        let empty = self.empty_image(metrics)?;
        // CUPTI knows the last image until it is given the next.
        let _last = std::mem::replace(&mut self.image, empty);
        // We do the replaying, because CUPTI's own would empty the cache before each pass.
        cupti!(cuptiRangeProfilerSetConfig, CUpti_RangeProfiler_SetConfig_Params {
            pRangeProfilerObject: self.object,
            configSize: metrics.schedule.len(),
            pConfig: metrics.schedule.as_ptr(),
            counterDataImageSize: self.image.len(),
            pCounterDataImage: self.image.as_mut_ptr(),
            range: CUpti_ProfilerRange::CUPTI_AutoRange,
            replayMode: CUpti_ProfilerReplayMode::CUPTI_UserReplay,
            maxRangesPerPass: self.capacity,
            numNestingLevels: 1,
            minNestingLevel: 1,
            targetNestingLevel: 1,
        } up to targetNestingLevel)?;
        let mut passes = 1;
        while !self.pass(work)? {
            passes += 1;
            if passes > MOST_PASSES {
                return Err(unsteady());
            }
        }
        let decoded = cupti!(cuptiRangeProfilerDecodeData, CUpti_RangeProfiler_DecodeData_Params {
            pRangeProfilerObject: self.object,
        } up to numOfRangeDropped)?;
        let counted = cupti!(cuptiRangeProfilerGetCounterDataInfo, CUpti_RangeProfiler_GetCounterDataInfo_Params {
            pCounterDataImage: self.image.as_ptr(),
            counterDataImageSize: self.image.len(),
        } up to numTotalRanges)?;
        if decoded.numOfRangeDropped > 0 || counted.numTotalRanges != kernels {
            return Err(unsteady());
        }
        Ok(passes)
    }

    fn empty_image(&self, metrics: &Metrics) -> Result<Vec<u8>> {
        let mut names = metrics.names();
        let size = cupti!(cuptiRangeProfilerGetCounterDataSize, CUpti_RangeProfiler_GetCounterDataSize_Params {
            pRangeProfilerObject: self.object,
            pMetricNames: names.as_mut_ptr(),
            numMetrics: names.len(),
            maxNumOfRanges: self.capacity,
            maxNumRangeTreeNodes: self.capacity as u32,
        } up to counterDataSize)?;
        let mut image = vec![0; size.counterDataSize];
        cupti!(cuptiRangeProfilerCounterDataImageInitialize, CUpti_RangeProfiler_CounterDataImage_Initialize_Params {
            pRangeProfilerObject: self.object,
            counterDataSize: image.len(),
            pCounterData: image.as_mut_ptr(),
        } up to pCounterData)?;
        Ok(image)
    }

    /// Whether this was the last.
    fn pass(&self, work: Work) -> Result<bool> {
        ctx::synchronize()?;
        cupti!(cuptiRangeProfilerStart, CUpti_RangeProfiler_Start_Params {
            pRangeProfilerObject: self.object,
        } up to pRangeProfilerObject)?;
        let launched = work();
        let stopped = cupti!(cuptiRangeProfilerStop, CUpti_RangeProfiler_Stop_Params {
            pRangeProfilerObject: self.object,
        } up to isAllPassSubmitted)?;
        launched?;
        Ok(stopped.isAllPassSubmitted != 0)
    }
}

fn unsteady() -> Refusal {
    Refusal::failed(
        "the call does not launch the same kernels each time, so CUPTI cannot count them; try --profiler ncu",
    )
}
