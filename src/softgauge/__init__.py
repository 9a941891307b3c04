"""Industrial soft sensors: live estimates of lab values, with a verdict, intervals and advice."""
