# Every setting, at its default. Give a file with `--config FILE`; it need list only what differs.
# Paths written in the file are relative to its folder.

frame_lines: 2000            # Lines in a frame.
workers: null                # Frames inspected at once. null: one per core, up to 4.
surveys: surveys             # Where `run` and `demo` put new surveys.
survey_speed_kmh: 100        # The speed that `doctor` checks against.
calibration: null            # The file from `crackline calibrate`. What it holds overrides `scale`.

scale:                       # Millimetres of road per pixel, from 0.25 to 8.
  across_mm: 1
  along_mm: 1

route:                       # The road of a survey that no operator names.
  name: ""
  direction: ""
  lane: ""
  start_m: 0                 # The chainage of its first line.
  rising: true               # Whether chainage rises in the direction of travel.

camera:
  serial: null               # Choose the camera by serial number,
  address: null              # or by IPv4 address.
  emulator: false            # Use Basler's emulator instead. The survey is marked as simulated.
  emulator_images: null      # A folder of nothing but PNG files to play, each of buffer_lines lines.
  features: null             # A .pfs file. It is loaded first, and these settings over it.
  width_px: 4000             # Taken from the middle of the sensor.
  trigger: encoder           # encoder, or gnss: run free, and take distance from GNSS speed.
  encoder_a: Line1           # The inputs of the encoder's two phases. Swap them if the camera
  encoder_b: Line2           # scans only when reversing.
  line_rate_hz: 27778        # The top line rate, which limits exposure; with gnss, the line rate.
  exposure_us: 20            # Where auto_exposure starts.
  auto_exposure: true
  target_grey: 110           # The median grey that auto_exposure holds.
  gain_db: 0
  packet_bytes: 8192         # No more than the network interface's MTU.
  buffer_lines: 250          # Lines that the camera sends at a time.
  buffers: 200               # Buffers that may wait for the reader: 1.8 s at these defaults.

gnss:
  source: null               # /dev/ttyUSB0, tcp://HOST:PORT, gpsd://HOST[:PORT], or an NMEA file.
  baud: 9600                 # For a serial port.
  latency_ms: 0              # From a fix to its first sentence. 100 ms is 2.8 m at 100 km/h.
  antenna_ahead_m: 0         # The antenna's place: ahead of the scanned line,
  antenna_right_m: 0         # and to the right of its centre.
  max_bridge_m: 500          # The longest outage that is bridged by chainage.

recording:
  enabled: true              # Whether `run` records. Without it, frames not inspected are gaps.
  compression: none          # none, zstd (lossless) or jpeg. docs/performance.md has the costs.
  jpeg_quality: 90
  segment_frames: 50         # Frames in one file.

detection:
  method: refined            # refined, or paper.
  device: auto               # auto, cpu or gpu. With gpu, a GPU that cannot be used is an error.
  models: null               # A folder from `crackline train`. null: the shipped models.
  surface: auto              # auto, asphalt or concrete. In concrete, sawn joints are not cracks.

  imagery:                   # When a 64 mm strip of a line shows no pavement.
    black_below_grey: 10
    saturated_above_grey: 245
    blank_below_texture_grey: 2.4   # The mean difference between pixels 1 mm apart.
    max_unusable_width_share: 0.1   # A line with more such strips than this is a gap.

  refined:                   # Scores and evidence run from 0 to 1.
    select_above: 0.95       # The pre-selector's score that selects a 64 mm tile,
    select_row_above: 0.55   # and the score that does so in the middle of three such in a row.
    follow_above: 0.45       # Evidence at a tile's edge that selects the next tile.
    vote_above: 0.2          # Evidence that takes part in voting.
    crack_above: 0.6         # Evidence that is crack without votes.
    min_speck_mm2: 8         # Smaller specks do not vote.
    voting: true
    ball_sigma_mm: 7         # The reach of the votes that find each pixel's direction,
    stick_sigma_mm: 16       # and of those that extend it.
    min_saliency: 0.27       # The weakest ridge. A solid, straight line 1 mm wide gives 1.
    closing_mm: 2            # The radius of the closing.
    min_branch_mm: 12        # Shorter side branches are removed.
    min_length_mm: 30        # Shorter cracks are removed,
    min_evidence_mm: 32      # as are those whose length times mean evidence is less,
    min_sure_mm: 55          # and lone, short ones with less length than this at an evidence of 0.9.

  paper:                     # Keys shared with `refined` mean the same.
    select_above: 0.8        # The T-DCNN's score that selects a 200 mm block.
    min_region_blocks: 3
    threshold: refitted      # refitted, or eq2: the coefficients that the paper prints.
    min_speck_mm2: 30
    voting: true
    ball_sigma_mm: 10
    stick_sigma_mm: 18
    min_saliency: 0.18
    closing_mm: 3
    min_branch_mm: 20
    min_length_mm: 40

rating:
  severity: ltpp             # ltpp (6 and 19 mm), astm (10 and 75 mm), or your own, as in [3, 6].
  zones:
    lane_width_m: 3.6        # The lane where no markings show it,
    lane_right_m: 0          # and how far its centre is to the right of the image's.
    wheel_path_width_m: 1
    wheel_path_offset_m: 0.875   # From the lane's centre to each wheel path's.
